package operators

import "sync"

// headroomBytes is garbage that may gather between two collections, beyond what GOGC allows.
const headroomBytes = 16 << 20

// reserveHeadroom slows the collector down where it would run hundreds of times a
// second: Go paces it by the live heap, and a job that only passes records on has
// next to none. The block counts as live, but is never touched or scanned. Unlike
// a setting, it leaves the program's own GOGC and GOMEMLIMIT in force.
var reserveHeadroom = sync.OnceValue(func() []byte { return make([]byte, headroomBytes) })
