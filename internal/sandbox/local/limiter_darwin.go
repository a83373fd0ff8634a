package local

// describeTmp tells a helper what the session may change in the host's /tmp.
func (s *Sandbox) describeTmp(cfg *setup) { cfg.SharedTmp = s.made.shared() }

// findTemp has the limiter measure the places in which a jail keeps temporary files.
func (l *limiter) findTemp(j *jail) {
	for _, dir := range j.seatbelt.own {
		l.temp.add(dir)
	}
}
