package checkpoint

import (
	"encoding/binary"
	"hash/crc32"
	"os"
)

const cacheFormat = 1

// saveCache spares the next process the reading of files that have not changed.
// It is only a cache, so a failure is not reported, and a torn file is not used.
func (w *Workspace) saveCache() {
	if !w.dirty || !w.fresh {
		return
	}
	data := appendNode([]byte{cacheFormat}, &w.root)
	_ = os.WriteFile(w.Folder.Stamps(), binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)), 0o600)
	w.dirty = false
}

func appendNode(b []byte, n *node) []byte {
	b = appendItem(b, n.item)
	for _, v := range [...]uint64{n.stamp.inode, uint64(n.stamp.modified), uint64(n.stamp.changed), uint64(len(n.children))} {
		b = binary.AppendUvarint(b, v)
	}
	for i := range n.children {
		b = appendNode(b, &n.children[i])
	}
	return b
}

func (w *Workspace) loadCache() {
	data, _ := os.ReadFile(w.Folder.Stamps())
	end := len(data) - crc32.Size
	if end > 0 && data[0] == cacheFormat && crc32.ChecksumIEEE(data[:end]) == binary.BigEndian.Uint32(data[end:]) {
		r := reader{text: string(data[1:end])}
		r.node(&w.root)
		if r.err != nil {
			w.root = node{}
		}
	}
}

func (r *reader) node(n *node) {
	n.item, n.stamp = r.item(), stamp{r.number(), int64(r.number()), int64(r.number())}
	count := r.number()
	if count > uint64(len(r.text)) {
		r.take(count) // This fails, and sets the error.
		return
	}
	n.children = make([]node, count)
	for i := range n.children {
		r.node(&n.children[i])
	}
}
