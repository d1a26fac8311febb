package cluster

import "github.com/sluice/sluice/operators"

// A message is what nodes tell each other. One field is set. Nodes of different
// builds never get this far, so the format is free to change.
type message struct {
	Announcement *announcement `json:",omitempty"`
	Report       *report       `json:",omitempty"`
	Pulse        *pulse        `json:",omitempty"`
}

// An announcement comes from the node that was given the job, its origin.
type announcement struct {
	ID         string
	Submission Submission
	Followed   bool // printed results go to the origin
}

// A step is how far one node has come with a job.
type step int

const (
	stepAccepted  step = iota + 1 // it knows the job, and reaches every peer
	stepAnnounced                 // from the origin: all know the job, so none will drop a report
	stepPrepared
	stepRan
	stepCommitted
	stepPledged   // it knows that all have committed, and undoes its files only if rank 0 says so
	stepCompleted // the job has succeeded: rank 0 says so first, and the others repeat it
)

// A report is a node's latest state in one job. It makes earlier ones stale.
type report struct {
	ID          string
	Step        step
	Fingerprint operators.Fingerprint
	Failure     *failure       `json:",omitempty"`
	Vertices    []vertexSample `json:",omitempty"`
}

// A failure is a job's root cause, in the words that every node shows.
type failure struct {
	Text      string
	Cancelled bool
	cause     error // only on the node where it arose
}

func (f *failure) Error() string { return f.Text }
func (f *failure) Unwrap() error { return f.cause }

// A pulse carries a node's figures, for the API and the dashboard of the others.
type pulse struct {
	Load Load
	Jobs map[string][]vertexSample // those running, by ID
}
