// Package benchmarks provides the bench command, which measures the transport
// and the operators through their public APIs and checks every record that it
// counts.
//
// The subcommands, their flags, the keys of their JSON lines and their exit
// status are promised. The text output is not. A client and bench serve of
// different releases work together, except for options that the older one lacks.
package benchmarks
