package local

import "sync"

// made stands in for the record that Linux keeps of what a session has made in the host's /tmp.
type made struct {
	file string

	once sync.Once
	tmp  sharedTmp
}

func (m *made) shared() sharedTmp {
	m.once.Do(func() { m.tmp = readSharedTmp(seatbeltTmp) })
	return m.tmp
}

func (m *made) allows(top string) bool { return m.shared().allows(top) }
func (*made) claim(string)             {}
func (*made) settle()                  {}
