package local

// findTemp has the limiter measure the place in which a jail keeps temporary files.
func (l *limiter) findTemp(j *jail) { l.temp.add(j.temp) }
