package cluster

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAVertexShowsTheWatermarkThatHoldsItBack(t *testing.T) {
	v := VertexStatus{Subtasks: []SubtaskStatus{
		{Running: true, Watermark: time.Unix(1, 0), WatermarkIdle: true},
		{Running: true, Watermark: time.Unix(9, 0), Lag: 3, LateRecords: 1},
		{Running: true, Watermark: time.Unix(5, 0), Lag: 4},
		{Watermark: time.Unix(2, 0), LateRecords: 2},
	}}
	v.addEventTime()
	require.Equal(t, []int64{5, 7, 3}, []int64{v.Watermark.Unix(), v.Lag, v.LateRecords})
}

func TestAWildWatermarkLeavesTheStatusReadable(t *testing.T) {
	for _, seconds := range []int64{-1e12, 1e12} {
		text, err := json.Marshal(SubtaskStatus{Watermark: fitForJSON(time.Unix(seconds, 0).UTC())})
		require.NoError(t, err)
		require.Contains(t, string(text), `"watermark"`)
	}
}
