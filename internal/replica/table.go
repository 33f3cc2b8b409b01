package replica

// table holds a value for each member or lane number, zero until set. Numbers
// are small and dense, and unlike a map it never makes a run depend on
// iteration order.
type table[T any] []T

func (t table[T]) get(n uint32) (v T) {
	if int(n) < len(t) {
		v = t[n]
	}
	return v
}

func (t *table[T]) at(n uint32) *T {
	if int(n) >= len(*t) {
		*t = append(*t, make([]T, int(n)+1-len(*t))...)
	}
	return &(*t)[n]
}

// set is some numbers, in the order added.
type set struct {
	list []uint32
	in   table[bool]
}

func (s *set) has(n uint32) bool { return s.in.get(n) }

func (s *set) add(n uint32) {
	if !s.has(n) {
		*s.in.at(n) = true
		s.list = append(s.list, n)
	}
}

// keep drops the numbers for which f is false.
func (s *set) keep(f func(n uint32) bool) {
	kept := s.list[:0]
	for _, n := range s.list {
		if s.in[n] = f(n); s.in[n] {
			kept = append(kept, n)
		}
	}
	s.list = kept
}

func (s *set) remove(n uint32) {
	if s.has(n) {
		s.keep(func(m uint32) bool { return m != n })
	}
}

func (s *set) clear() { s.keep(func(uint32) bool { return false }) }
