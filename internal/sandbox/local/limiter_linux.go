package local

// findTemp has the limiter measure the place in which a jail keeps temporary files.
func (l *limiter) findTemp(*jail) { l.temp.mount = stageDir }
