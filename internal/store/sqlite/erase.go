package sqlite

import "fmt"

// These estimate the bytes that erasing a row writes, besides the row's data.
const (
	pageSize = 4096
	nearRow  = 256      // Its index entries lie beside those of the row before.
	farRow   = pageSize // Its index entries are found by a hash, so each is on a different page.
)

// remains is the shelf of a deleted session.
type remains struct{ shelf, session string }

// batch is one transaction's share of erasing. Each of its steps does nothing once the room is used up.
type batch struct {
	*tx
	room int // The batch may erase this many more bytes. Its last row may take room below zero.
}

// eraseBatch erases about size bytes of the remains that are assigned to a deletion,
// and gives their pages back to the file system.
func (t *tx) eraseBatch(eraser string, size int) (more bool) {
	b := &batch{t, size}
	for b.room > 0 {
		var r remains
		t.query("SELECT shelf, session FROM remains WHERE eraser = ? LIMIT 1", []any{eraser}, []any{&r.shelf, &r.session}, nil)
		if r.shelf == "" {
			break
		}
		b.erase(r, eraser)
	}
	// Pages that were free before this deletion go too, but no more of them than a batch's worth.
	t.shrink((2*size - b.room) / pageSize)
	return b.room <= 0
}

// shrink takes free pages out of the file. It is a query because the pragma returns a row for each page.
func (t *tx) shrink(pages int) {
	// The count cannot be a parameter, so it is rounded up to keep the prepared statements few.
	const step = 32
	t.query(fmt.Sprintf("PRAGMA incremental_vacuum(%d)", (pages/step+1)*step), nil, nil, nil)
}

// erase works on one shelf, and takes the shelf off the list once nothing is left to erase.
func (b *batch) erase(r remains, eraser string) {
	lent := value[int64](b.tx, "SELECT coalesce(max(seq), 0) FROM forks WHERE lender = ?", r.shelf)
	// The newest rows go first. They are likely to be at the file's end, where no page has to move to shrink it.
	for _, rows := range []struct{ table, data, which string }{
		{"snapshots", "data", ""},
		{"drafts", "text", ""},
		{"texts", "text", "ORDER BY rowid DESC"},
		{"events", "data", "AND seq > ?2 ORDER BY seq DESC"},
	} {
		ids := b.pick("SELECT rowid, octet_length("+rows.data+") FROM "+rows.table+" WHERE session = ?1 "+rows.which, nearRow, r.shelf, lent)
		b.Exec("DELETE FROM "+rows.table+" WHERE rowid IN "+picked, ids)
	}
	b.eraseImages(r.shelf)
	b.eraseRoots(r.shelf)
	b.eraseObjects(r.shelf)
	if b.room > 0 {
		b.finish(r, lent, eraser)
	}
}

// picked is SQL for the numbers that [batch.pick] returned, which are its first parameter.
const picked = "(SELECT value FROM json_each(?1))"

// pick runs a query for numbers and sizes, and returns as many of the numbers as there is room for, as a JSON array.
func (b *batch) pick(query string, overhead int, args ...any) string {
	var id int64
	var size int
	var ids []int64
	if b.room > 0 {
		b.query(query, args, []any{&id, &size}, func() bool {
			ids = append(ids, id)
			b.room -= size + overhead
			return b.room > 0
		})
	}
	return jsonArray(ids)
}

// eraseImages ends a shelf's uses of images, and removes the images that nothing else uses.
func (b *batch) eraseImages(shelf string) {
	for b.room > 0 {
		hash := value[string](b.tx, "SELECT hash FROM blob_uses WHERE session = ? LIMIT 1", shelf)
		if hash == "" {
			return
		}
		b.Exec("DELETE FROM blob_uses WHERE session = ? AND hash = ?", shelf, hash)
		size := value[int](b.tx, "DELETE FROM blobs WHERE hash = ?1 AND NOT EXISTS (SELECT 1 FROM blob_uses WHERE hash = ?1) RETURNING octet_length(data)", hash)
		b.room -= size + farRow
	}
}

// eraseRoots drops a shelf's references to its trees. An object that loses its last reference moves to the shelf.
func (b *batch) eraseRoots(shelf string) {
	ids := b.pick("SELECT id, 0 FROM roots WHERE session = ?", nearRow, shelf)
	b.execAll([]any{ids, shelf},
		"UPDATE objects SET refs = refs - 1, session = iif(refs = 1, ?2, NULL) WHERE id IN "+picked,
		"DELETE FROM roots WHERE session = ?2 AND id IN "+picked)
}

// eraseObjects removes a shelf's objects that nothing refers to. Their children
// may move to the shelf in turn, so what is stored is whole after every batch.
func (b *batch) eraseObjects(shelf string) {
	for {
		// Each child costs a row of counts, which is several times as long as its number in the list.
		ids := b.pick(`SELECT id, coalesce(octet_length(data) + 8 * octet_length(children), 0)
			FROM objects LEFT JOIN object_data USING (id) WHERE refs = 0 AND session = ? ORDER BY id DESC`, farRow, shelf)
		if ids == "[]" {
			return
		}
		b.execAll([]any{ids, shelf}, `UPDATE objects SET refs = refs - n, session = iif(refs = n, ?2, NULL) FROM (
			SELECT child.value AS child, count(*) AS n FROM object_data d, json_each(d.children) child
			WHERE d.id IN `+picked+` GROUP BY 1) WHERE id = child`,
			"DELETE FROM object_data WHERE id IN "+picked,
			"DELETE FROM objects WHERE id IN "+picked)
	}
}

// finish ends the work on a shelf that has nothing left but the events that forks borrow, up to the seq lent.
// The shelf now needs no later events from its own lender, so a lender that was deleted earlier may have more to erase.
func (b *batch) finish(r remains, lent int64, eraser string) {
	b.Exec("UPDATE remains SET eraser = ?2 WHERE shelf = (SELECT lender FROM forks WHERE session = ?1 AND seq > ?3)", r.shelf, eraser, lent)
	if lent == 0 {
		b.Exec("DELETE FROM forks WHERE session = ?", r.shelf)
		b.forgetShelf(r)
		return
	}
	b.execAll([]any{r.shelf, lent}, "UPDATE forks SET seq = min(seq, ?2) WHERE session = ?1", "UPDATE remains SET eraser = NULL WHERE shelf = ?1")
}
