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
func (*made) reserve(string)           {}
func (*made) confirm()                 {}

// describeTmp tells a helper what the session may change in the host's /tmp.
func (s *Sandbox) describeTmp(cfg *setup) { cfg.SharedTmp = s.made.shared() }

// findTemp has the limiter measure the places in which a jail keeps temporary files.
func (l *limiter) findTemp(j *jail) {
	for _, dir := range j.seatbelt.own {
		l.temp.add(dir)
	}
}
