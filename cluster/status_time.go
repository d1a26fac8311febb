package cluster

import "time"

// addEventTime sums up the vertex's subtasks.
func (v *VertexStatus) addEventTime() {
	var greatest time.Time
	active := false
	for _, s := range v.Subtasks {
		if v.LateRecords += s.LateRecords; s.Watermark.After(greatest) {
			greatest = s.Watermark
		}
		if !s.Running {
			continue
		}
		if v.Lag += s.Lag; !s.WatermarkIdle && (!active || s.Watermark.Before(v.Watermark)) {
			v.Watermark, active = s.Watermark, true
		}
	}
	if !active {
		v.Watermark = greatest
	}
}

// fitForJSON keeps a wild time from making a whole status unreadable.
func fitForJSON(t time.Time) time.Time {
	switch {
	case t.Year() > 9999:
		return time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC)
	case t.Year() < 1:
		return time.Date(1, time.January, 1, 0, 0, 1, 0, time.UTC)
	}
	return t
}
