package values

import (
	"math"
	"math/bits"
	"reflect"
	"time"

	"github.com/cespare/xxhash/v2"
)

// maxHops bounds the pointers, slices and maps that Digest follows in a row, so
// that it ends on a cycle.
const maxHops = 6

// Digest returns a number that is the same in every process for equal values in
// equal order. It passes over functions, channels and addresses.
func Digest[T any](values []T) uint64 { return digest(reflect.ValueOf(values), 0) }

func digest(v reflect.Value, hops int) (sum uint64) {
	switch kind := v.Kind(); {
	case kind == reflect.Bool && v.Bool():
		return 1
	case v.CanInt():
		return uint64(v.Int())
	case v.CanUint() && kind != reflect.Uintptr:
		return v.Uint()
	case v.CanFloat():
		return math.Float64bits(v.Float())
	case v.CanComplex():
		return mix(math.Float64bits(real(v.Complex())), math.Float64bits(imag(v.Complex())))
	case kind == reflect.String:
		return xxhash.Sum64String(v.String())
	case kind == reflect.Struct:
		for i := range v.NumField() {
			sum = mix(sum, digest(v.Field(i), hops))
		}
	case hops > maxHops:
	case kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		return xxhash.Sum64(v.Bytes())
	case kind == reflect.Slice, kind == reflect.Array:
		for i := range v.Len() {
			sum = mix(sum, digest(v.Index(i), hops+1))
		}
	case kind == reflect.Map:
		for key, value := range v.Seq2() {
			sum += mix(mix(0, digest(key, hops+1)), digest(value, hops+1))
		}
	// A time zone holds a cache, which each process fills in its own way.
	case kind == reflect.Interface, kind == reflect.Pointer && v.Type() != reflect.TypeFor[*time.Location]():
		return digest(v.Elem(), hops+1)
	}
	return sum
}

func mix(sum, next uint64) uint64 {
	high, low := bits.Mul64(sum^0x2545f4914f6cdd1d, 0x9e3779b97f4a7c15)
	return high ^ low + next
}
