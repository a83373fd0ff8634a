package git

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
)

// joinShared turns a split index into a whole index. The entries that replace
// shared entries come first in it, in order and without names. The rest are new.
func (x *indexFile) joinShared(shared func(name string) []byte) error {
	if len(x.link) < x.hashSize {
		return errDamagedIndex
	}
	id, bitmaps := x.link[:x.hashSize], x.link[x.hashSize:]
	if allZero(id) {
		return nil
	}
	name := "sharedindex." + hex.EncodeToString(id)
	var data []byte
	if shared != nil {
		data = shared(name)
	}
	if data == nil {
		return fmt.Errorf("git's index needs %s, which is missing", name)
	}
	base, err := parseIndexAs(data, x.hashSize)
	if err != nil {
		return err
	}
	deleted, bitmaps, err := readBitmap(bitmaps, len(base.entries))
	if err != nil {
		return err
	}
	replaced, _, err := readBitmap(bitmaps, len(base.entries))
	if err != nil {
		return err
	}
	own := x.entries
	whole := make([]entry, 0, len(base.entries)+len(own))
	for i, e := range base.entries {
		if replaced[i] {
			if len(own) == 0 {
				return errDamagedIndex
			}
			own[0].name = e.name
			e = own[0]
			own = own[1:]
		}
		if !deleted[i] {
			whole = append(whole, e)
		}
	}
	// A new entry takes the place of a shared entry with its name and stage.
	x.entries = slices.Concat(own, whole)
	slices.SortStableFunc(x.entries, compareEntries)
	x.entries = slices.CompactFunc(x.entries, func(a, b entry) bool { return compareEntries(a, b) == 0 })
	return nil
}

// readBitmap reads the first count bits of an EWAH bitmap. Each marker word gives
// a run of words whose bits are all alike, and the number of plain words after it.
func readBitmap(data []byte, count int) (bits []bool, rest []byte, err error) {
	bits = make([]bool, count)
	if len(data) == 0 {
		return bits, nil, nil
	}
	if len(data) < 12 {
		return nil, nil, errDamagedIndex
	}
	size := 8 * uint64(binary.BigEndian.Uint32(data[4:]))
	if size > uint64(len(data)-12) {
		return nil, nil, errDamagedIndex
	}
	at, plain := 0, uint64(0)
	for chunk := range slices.Chunk(data[8:8+size], 8) {
		word := binary.BigEndian.Uint64(chunk)
		if plain > 0 {
			plain--
			for bit := 0; bit < 64 && at < count; bit++ {
				bits[at] = word>>bit&1 == 1
				at++
			}
			continue
		}
		for run := 64 * (word >> 1 & 0xffffffff); run > 0 && at < count; run-- {
			bits[at] = word&1 == 1
			at++
		}
		plain = word >> 33
	}
	return bits, data[12+size:], nil
}
