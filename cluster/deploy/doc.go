// Package deploy has no code. Its folder holds templates for running Sluice
// under Kubernetes, Slurm and systemd, and the tests that put them and the
// stock binary before the real launchers. docs/cluster.md explains them.
//
// The templates are starting points to copy and edit, and are not promised.
package deploy
