package layout

import (
	"encoding/binary"
	"sync"
	"time"
)

const timeBytes = 16

func appendTime(dst []byte, t *time.Time) ([]byte, error) {
	_, offset := t.Zone()
	if offset != int(int32(offset)) {
		return nil, errTime
	}
	dst = binary.LittleEndian.AppendUint64(dst, uint64(t.Unix()))
	return binary.LittleEndian.AppendUint64(dst, uint64(t.Nanosecond())|uint64(offset)<<32), nil
}

func decodeTime(src []byte, t *time.Time) error {
	seconds, nanos := int64(binary.LittleEndian.Uint64(src)), binary.LittleEndian.Uint32(src[8:])
	if nanos >= uint32(time.Second) {
		return errTime
	}
	*t = time.Unix(seconds, int64(nanos)).In(zoneAt(int(int32(binary.LittleEndian.Uint32(src[12:])))))
	return nil
}

// Every zone in use today is a whole number of quarter hours from UTC.
const (
	quarterHour = 15 * 60
	maxQuarters = 14 * 4
)

var usualZones = sync.OnceValue(func() (zones []*time.Location) {
	for quarters := -maxQuarters; quarters <= maxQuarters; quarters++ {
		zones = append(zones, time.FixedZone("", quarters*quarterHour))
	}
	return zones
})

func zoneAt(offset int) *time.Location {
	switch quarters := offset / quarterHour; {
	case offset == 0:
		return time.UTC
	case offset%quarterHour == 0 && -maxQuarters <= quarters && quarters <= maxQuarters:
		return usualZones()[maxQuarters+quarters]
	}
	return time.FixedZone("", offset)
}
