// Package sluice is the root of the module, and has no code. Start with
// [github.com/sluice/sluice/netstack] to move records, or with
// [github.com/sluice/sluice/operators] to write a job.
package sluice
