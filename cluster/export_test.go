package cluster

// Announce acts as if rank's announcement of a job had just been read.
func (n *Node) Announce(rank int, id string, s Submission) {
	n.receive(rank, message{Announcement: &announcement{ID: id, Submission: s, Origin: rank}})
}

// The steps that Report takes.
const StepAnnounced, StepStopped = stepAnnounced, stepStopped

// Report acts as if rank had just said how far it has come in a job.
func (n *Node) Report(rank int, id string, s step) {
	n.receive(rank, message{Report: &report{ID: id, Step: s}})
}
