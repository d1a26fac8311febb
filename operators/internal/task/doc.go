// Package task runs one subtask of a chain of operators.
//
// A task takes records while there are any, runs its mail between them, and
// flushes its outputs before it waits. Mail is the only way in which anything
// reaches a running task: timers, results of other goroutines, the request for
// fresh figures, and cancellation. So an operator needs no lock.
//
// The head of the chain owns the goroutine's stack, as a source or a driver must
// be free to loop as it likes. The loop is therefore entered from wherever the
// task is between two records: before a read of the [Input], in [Receive], and
// after a record has passed a [Link]. An operator's mail runs only while neither
// it nor anything behind it is in the middle of a record.
//
// A user's source or driver may block where none of these is reached. If its
// chain expects mail, a stand-in goroutine runs that under a lock, which no
// other chain pays for.
//
// Only Link and Reader know the type of a record.
package task
