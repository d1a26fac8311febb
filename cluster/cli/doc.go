// Package cli is Sluice's command line, for the stock binary and for yours:
//
//	func main() { cli.Main(cli.App{Jobs: myJobs}) }
//
// gives a program the commands run, plan, node, submit, jobs, drain,
// cancel and version, with its own jobs in place of the built-in ones.
//
// Commands, flags, environment variables, JSON output and exit statuses are
// promised. Help, logs, tables and the wording of errors are not.
package cli
