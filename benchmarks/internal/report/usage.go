package report

import (
	"fmt"
	"strings"
)

// Usage is what a stretch of a run cost. A figure that is not known is left out.
type Usage struct {
	// In cores, of each side's whole process. They are equal if it is the same one.
	SenderCPU   float64 `json:"sender_cpu,omitzero"`
	ReceiverCPU float64 `json:"receiver_cpu,omitzero"`
	OneProcess  bool    `json:"-"`
	*TCP
}

// TCP is the kernel's view of the sender's connections.
type TCP struct {
	Retransmits           int64   `json:"retransmits"`
	RoundTripMicros       float64 `json:"rtt_us"`
	CongestionWindowBytes int64   `json:"cwnd_bytes"`
}

func percent(cores float64) string {
	if cores == 0 {
		return "unknown"
	}
	return fmt.Sprintf("%.0f%%", 100*cores)
}

// brief continues an interval's line.
func (u Usage) brief() string {
	if u.TCP == nil {
		return ""
	}
	return fmt.Sprintf("  retr %d  rtt %.2f ms  cwnd %s", u.Retransmits, u.RoundTripMicros/1e3, byteCount(float64(u.CongestionWindowBytes)))
}

func (u Usage) lines() (text string) {
	switch {
	case u.SenderCPU == 0 && u.ReceiverCPU == 0:
	case u.OneProcess:
		text = fmt.Sprintf("CPU: %s of a core, for sender and receiver together\n", percent(u.SenderCPU))
	default:
		text = fmt.Sprintf("CPU, of one core: sender %s, receiver %s\n", percent(u.SenderCPU), percent(u.ReceiverCPU))
	}
	if u.TCP != nil {
		text += fmt.Sprintf("TCP: %d retransmits, round trip %.2f ms, congestion window %s\n",
			u.Retransmits, u.RoundTripMicros/1e3, byteCount(float64(u.CongestionWindowBytes)))
	}
	return text
}

// A Flow is one of the exchanges of a run that has several.
type Flow struct {
	Name string `json:"name"`
	Rates
	Share float64 `json:"share"` // of the payload of all
}

func flowsText(flows []Flow) string {
	var text strings.Builder
	for _, f := range flows {
		fmt.Fprintf(&text, "\n%7s  %s  %3.0f%% of the bytes", f.Name, f.text(), 100*f.Share)
	}
	return text.String()
}

// Store is how a stored partition did against a plain file with as many bytes.
type Store struct {
	Bytes             int64   `json:"bytes"`
	WriteSeconds      float64 `json:"write_seconds"`
	ReadSeconds       float64 `json:"read_seconds"`
	PlainWriteSeconds float64 `json:"plain_write_seconds"`
	PlainReadSeconds  float64 `json:"plain_read_seconds"`
	TimesPlain        float64 `json:"times_plain"`
	PeakMemoryBytes   int64   `json:"peak_memory_bytes,omitzero"`
	PeakDescriptors   int     `json:"peak_descriptors,omitzero"`
}

func (s *Store) lines() string {
	if s == nil {
		return ""
	}
	text := fmt.Sprintf("stored: %s written in %.2f s and read back in %.2f s\n", byteCount(float64(s.Bytes)), s.WriteSeconds, s.ReadSeconds) +
		fmt.Sprintf("plain file: written in %.2f s and read in %.2f s, so the store took %.2f times as long\n", s.PlainWriteSeconds, s.PlainReadSeconds, s.TimesPlain)
	if s.PeakMemoryBytes > 0 {
		text += fmt.Sprintf("peak: %s of memory, %d descriptors\n", byteCount(float64(s.PeakMemoryBytes)), s.PeakDescriptors)
	}
	return text
}
