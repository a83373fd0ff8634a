package local

import "slices"

// describeTmp tells a helper what the session made in the host's /tmp before it.
func (s *Sandbox) describeTmp(cfg *setup) {
	cfg.Made = slices.DeleteFunc(s.made.names(), func(top string) bool { return !s.made.allows(top) })
}

// findTemp has the limiter measure the places in which a jail keeps temporary files.
func (l *limiter) findTemp(j *jail) {
	if j.temp == "" {
		l.temp.mount = stageDir
		return
	}
	for _, path := range append(j.cfg.Made, j.temp) {
		l.temp.add(path)
	}
}

// claim records an entry of the host's /tmp as the session's, and has it count towards the limit.
func (l *link) claim(top string) {
	l.made.claim(top)
	_ = l.wire.send(request{Op: opCount, Path: top}) // It fails only if the helper has died.
}
