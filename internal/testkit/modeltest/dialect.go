package modeltest

import "net/http"

// Dialect is one API's wire format. The server does the rest: routing, error
// replies, faults and the framing of events.
type Dialect struct {
	base string // base is the end of Server.URL.
	path string // path follows base, and is a pattern for path.Match.

	openIDs bool // openIDs says that the API accepts any call ID that it gave out, whatever its form.

	// parse decodes a request, and refuses what the real API would. The server
	// fills in N, Header and Body.
	parse func(r *http.Request, body []byte) (Request, error)

	// render streams a reply, whose calls all have IDs by now. A fault strikes
	// between content and end, so only end may show that the reply is whole.
	render func(r Reply, req Request) (content, end []event)
}

// event is a server-sent event.
type event struct {
	name string // The name may be empty.
	data any    // A string is sent as it is, and anything else as JSON.
}
