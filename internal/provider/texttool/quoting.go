package texttool

// code follows Markdown's fences and code spans, in which a tag is only quoted.
type code struct {
	run     marks // run is the run that is being read.
	fence   marks // fence is the run that opened the current block.
	span    int   // span counts the backticks that opened the current span.
	closing bool  // closing means that the fence ends if the rest of this line is blank.
	opening bool  // opening means that the fence began on this line.
	midLine bool
}

// marks is a run of backticks or tildes.
type marks struct {
	char      byte
	count     int
	startLine bool
}

// inside reports whether the next byte, if it is no mark, would be code.
func (c code) inside() bool {
	c.endRun()
	return c.fence.count > 0 || c.span > 0
}

func (c *code) step(b byte) {
	if c.run.count > 0 && b == c.run.char {
		c.run.count++
		return
	}
	c.endRun()
	switch {
	case b == '\n':
		if c.closing {
			c.fence = marks{}
		}
		// A span ends with its line, or one stray backtick would hide every later call.
		*c = code{fence: c.fence}
	case !isSpace(b):
		if b == '`' || b == '~' {
			c.run = marks{char: b, count: 1, startLine: !c.midLine}
		}
		c.midLine, c.closing = true, false
	}
}

func (c *code) endRun() {
	run := c.run
	c.run = marks{}
	switch {
	case run.count == 0:
	case c.fence.count > 0:
		c.closing = run.char == c.fence.char && run.count >= c.fence.count && (run.startLine || c.opening)
	case run.count >= 3 && c.span == 0 && (run.startLine || run.char == '`'):
		// Backticks in mid-line count too: they may follow a list's bullet.
		c.fence, c.opening = run, true
	case run.char == '`' && c.span == 0:
		c.span = run.count
	case run.char == '`' && c.span == run.count:
		c.span = 0
	}
}

// nesting follows JSON's brackets and strings, whether or not it is valid.
type nesting struct {
	depth             int
	inString, escaped bool
}

func (n *nesting) step(b byte) {
	switch {
	case n.escaped:
		n.escaped = false
	case n.inString:
		n.escaped, n.inString = b == '\\', b != '"'
	case b == '"':
		n.inString = n.depth > 0
	case b == '{' || b == '[':
		n.depth++
	case b == '}' || b == ']':
		n.depth = max(n.depth-1, 0)
	}
}
