// Package jobs holds the jobs that the stock binary offers. They use only the
// public API of package operators, and serve as models for your own.
//
// Their names, flags and output lines are promised. The order of the lines is
// not, except that the updates of one word come in order.
package jobs
