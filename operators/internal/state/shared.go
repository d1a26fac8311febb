package state

// AllOwn returns what every earlier subtask saved with Snapshot.Own. It is for
// small state of which a subtask cannot tell beforehand which part it needs.
func (h *Handle) AllOwn() ([][]byte, error) {
	if h == nil {
		return nil, nil
	}
	sole := *h
	sole.subtask, sole.parallelism = 0, 1
	return sole.Own()
}
