package redact

// lookBehind lets a pass see the bytes before a place, even those of an earlier chunk.
type lookBehind struct {
	recent [3]byte // what came before the text, nearest first
}

// settle remembers what comes before n, where the next chunk's text will begin.
func (b *lookBehind) settle(m *masker, n int) {
	b.recent = [3]byte{b.before(m, n, 1), b.before(m, n, 2), b.before(m, n, 3)}
}

// before gives the byte n places before i. A mask counts as no byte, as it
// would if the result were scanned again.
func (b *lookBehind) before(m *masker, i, n int) byte {
	switch {
	case i-n >= m.done:
		return m.text[i-n]
	case m.done > 0:
		return 0
	}
	return b.recent[n-i-1]
}

// startsWord also holds after an escape that ends in a letter or a digit: `\n`,
// "%3D" or a terminal's colour.
func (b *lookBehind) startsWord(m *masker, i int) bool {
	first := b.before(m, i, 1)
	if !isAlnum(first) {
		return true
	}
	second, third := b.before(m, i, 2), b.before(m, i, 3)
	escaped := second == '\\' || third == '%' && isDigit(second)
	coloured := first == 'm' && isDigit(second) && (isDigit(third) || third == '[' || third == ';')
	erased := first == 'K' && second == '[' && third == '\x1b' // grep follows each colour with this
	return escaped || coloured || erased
}
