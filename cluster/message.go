package cluster

import "encoding/json"

// A message is what nodes tell each other. One field is set. Nodes of different
// builds never get this far, so the format is free to change.
type message struct {
	Announcement *announcement  `json:",omitempty"`
	Report       *report        `json:",omitempty"`
	Commit       *commitMessage `json:",omitempty"`
	Pulse        *pulse         `json:",omitempty"`
}

// An announcement comes from the node that was given the job, its origin.
type announcement struct {
	ID         string
	Submission Submission
	Origin     int
	// Follower is the origin's process if printed results go there, for as long as it lives.
	Follower string `json:",omitempty"`
	// Again says that the job is about to restart, for a node that has since forgotten it.
	Again bool `json:",omitempty"`
}

// A step is how far one node has come in joining a job and leaving it. What lies
// between is the business of its operators.Participant.
type step int

const (
	stepAccepted  step = iota + 1 // it knows the job, and reaches every peer
	stepAnnounced                 // from the origin: all know the job, so none will drop a message
	stepStopped                   // the job has failed, and nothing of it runs here any more
)

// A report is a node's latest state in one job. It makes earlier ones stale.
type report struct {
	ID       string
	Step     step
	Draining bool
	Roll     roll
	Ended    *verdict `json:",omitempty"`
	Final    *sample  `json:",omitempty"` // once its tasks have ended
}

// A commitMessage goes from one node's operators.Participant to the others.
type commitMessage struct {
	ID   string
	Roll roll
	Data json.RawMessage
}

// A pulse carries a node's figures, for the API and the dashboard of the others.
type pulse struct {
	Load Load
	Jobs map[string]*sample // those running, by ID
}
