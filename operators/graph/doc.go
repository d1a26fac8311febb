// Package graph holds a job's plan as plain data, in three stages:
//
//	StreamGraph     one node for each operator of the program
//	JobGraph        one vertex for each chain of operators
//	ExecutionGraph  one vertex for each task, with the node that runs it
//
// Each stage is a pure function of the one before, so every process of a job
// arrives at the same plan without talking to the others. Nodes, vertices and
// data sets are numbered from zero, producers before their consumers.
//
// The fields and their JSON keys are promised. The text and DOT forms are for
// people and may change.
package graph
