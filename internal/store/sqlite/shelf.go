package sqlite

import "cmp"

// A shelf is the name under which the bulk of a session is stored. At first it is
// the session's ID. Deleting a session gives its ID a new and empty shelf, which
// hides any number of rows with one write and lets the ID be used again at once.

// shelfOf is SQL for the shelf of a session. A read finds the shelf in the statement
// that uses it, so that another process cannot delete the session in between.
func shelfOf(id string) string {
	return "coalesce((SELECT shelf FROM shelves WHERE shelves.session = " + id + "), " + id + ")"
}

// shelf returns a session's shelf, which cannot change before the transaction ends.
func (t *tx) shelf(id string) string {
	return cmp.Or(value[string](t, "SELECT shelf FROM shelves WHERE session = ?", id), id)
}

// forgetShelf removes the record of a shelf that has been emptied. Its session's ID
// goes back to the shelf of its own name, if that is free and the ID has stored nothing since.
func (t *tx) forgetShelf(r remains) {
	t.execAll([]any{r.session, r.shelf}, "DELETE FROM remains WHERE shelf = ?2", `DELETE FROM shelves WHERE session = ?1
		AND NOT EXISTS (SELECT 1 FROM remains WHERE remains.shelf = ?1)
		AND NOT EXISTS (SELECT 1 FROM events WHERE session = shelves.shelf)
		AND NOT EXISTS (SELECT 1 FROM drafts WHERE session = shelves.shelf)
		AND NOT EXISTS (SELECT 1 FROM snapshots WHERE session = shelves.shelf)
		AND NOT EXISTS (SELECT 1 FROM roots WHERE session = shelves.shelf)
		AND NOT EXISTS (SELECT 1 FROM objects WHERE refs = 0 AND session = shelves.shelf)`)
}
