package operators

import "github.com/sluice/sluice/operators/internal/checkpoint"

// OnDisk keeps the checkpoints on a simulated disk.
func (c Checkpoints) OnDisk(disk checkpoint.Disk) Checkpoints {
	c.Dir, c.disk = "simulated", disk
	return c
}
