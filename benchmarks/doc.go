// Package benchmarks provides the bench command, which measures the transport
// and the operators through their public APIs and checks every record that it
// counts.
//
// The subcommands, their flags, the keys of their JSON lines and their exit
// status are promised. The text output is not, and neither are the messages
// between a client and bench serve: run the same release on both sides.
package benchmarks
