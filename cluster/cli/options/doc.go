// Package options holds what Sluice's commands have in common: the flags that
// configure an endpoint, sizes such as 64MiB, and the error for wrong usage.
// A command added through cli.App uses it to behave like the built-in ones.
//
// Flag names and their meaning are promised. Help texts and error texts are not.
package options
