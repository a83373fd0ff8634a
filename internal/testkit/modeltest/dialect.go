package modeltest

import "net/http"

// Dialect is one API's wire format. The server does the rest: routing, error
// replies, faults and the framing of events.
type Dialect struct {
	base string // ends Server.URL
	path string // follows base; a pattern for path.Match

	openIDs bool // it takes back the IDs of calls that it gave out, whatever their form

	// parse decodes a request, and refuses what the real API would. The server
	// fills in N, Header and Body.
	parse func(r *http.Request, body []byte) (Request, error)

	// render streams a reply, whose calls all have IDs by now. A fault strikes
	// between content and end, so only end may show that the reply is whole.
	render func(r Reply, req Request) (content, end []event)
}

// event is a server-sent event.
type event struct {
	name string // optional
	data any    // a string is sent as it is, and anything else as JSON
}
