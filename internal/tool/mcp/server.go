package mcp

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/tool/mcpauth"
)

const (
	firstListWait = 5 * time.Second // A step waits this long for a server whose tools are not known.
	newListWait   = time.Second     // A step waits this long for a server that has said that its tools changed.
	maxBackOff    = time.Minute
)

const slow = "is slow to start, so its tools are left out until it has"

// server is what outlasts a connection: the tools, and the record of failures.
type server struct {
	def           config.Server
	opts          Options
	life          context.Context
	running       sync.WaitGroup
	progress      progressRouter
	account       *mcpauth.Account // The account is nil if the server may not sign in.
	misconfigured []string         // Each entry is something that the config asks for, and does not get.

	mu   sync.Mutex
	conn *connection // The latest connection is nil before the first.
	offering
	problem  string // The problem is with the server itself, not with a tool.
	recalled bool   // The saved list has been read.
	wasSlow  bool   // The server gave an earlier process no tools in time.
	failures int    // Failures are counted since a call last worked.
	retryAt  time.Time

	denied      *refusal  // The server has refused its credentials, and has not taken them since.
	deniedLogin time.Time // This is the time of the sign-in that was refused.

	awaited   chan struct{} // The channel exists while a list is worth a step's wait, and is closed when the list comes.
	waitUntil time.Time
}

func newServer(life context.Context, def config.Server, opts Options) *server {
	s := &server{def: def, opts: opts, life: life}
	s.progress.calls = map[string]func(*sdk.ProgressNotificationParams){}
	s.misconfigured = s.mistakes()
	if !def.Personal {
		s.def.HeadersHelper = ""
	} else if def.URL != "" && !def.OAuth.Off && opts.Logins != "" {
		s.account = opts.Logins.Account(def, opts.Hold)
	}
	return s
}

// connection gives the latest connection. It first begins another if the last has ended and its back-off is over.
func (s *server) connection() *connection {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.connectionLocked()
}

func (s *server) connectionLocked() *connection {
	s.noticeLogin()
	if s.conn == nil {
		if !s.recallList() {
			s.awaited, s.waitUntil = make(chan struct{}), time.Now().Add(firstListWait)
		}
	} else if !s.conn.expired && !s.isRetryDue() {
		return s.conn
	}
	s.conn, s.retryAt = newConnection(s), time.Time{}
	if s.life.Err() == nil {
		s.running.Go(s.conn.run)
	}
	return s.conn
}

// recallList takes up the list that an earlier process saved, and reports whether there is one. The caller holds the lock.
func (s *server) recallList() bool {
	if s.recalled {
		return true
	}
	list, ok := s.loadList()
	if ok {
		s.offering = s.offer(list)
		s.wasSlow = len(list.Tools) == 0
		s.recalled = true
	}
	return ok
}

func (s *server) isRetryDue() bool {
	return s.conn.life.Err() != nil && !s.retryAt.IsZero() && !time.Now().Before(s.retryAt)
}

// acquire gives the connection for a call, which must release it.
func (s *server) acquire() *connection {
	s.mu.Lock()
	defer s.mu.Unlock()
	conn := s.connectionLocked()
	conn.calls++
	return conn
}

// release ends a connection whose session has expired only after its last call, so that each hears the refusal and is tried again.
func (s *server) release(conn *connection, expired bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	conn.calls--
	conn.expired = conn.expired || expired
	if conn.expired && conn.calls == 0 {
		conn.end(errors.New("has let its session expire"))
	}
}

// expectList makes the next step wait a moment for a list that is on its way.
func (s *server) expectList() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.beginWait(newListWait)
}

// beginWait has steps wait for a list for up to limit, unless they wait already. The caller holds the lock.
func (s *server) beginWait(limit time.Duration) {
	if s.awaited == nil {
		s.awaited, s.waitUntil = make(chan struct{}), time.Now().Add(limit)
	}
}

func (s *server) awaitList(ctx context.Context) {
	s.mu.Lock()
	awaited, until := s.awaited, s.waitUntil
	s.mu.Unlock()
	if awaited == nil {
		return
	}
	select {
	case <-awaited:
	case <-ctx.Done():
	case <-time.After(time.Until(until)):
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.awaited == awaited && s.problem == "" && s.conn.revision() == "" {
			s.problem = slow + s.conn.printed.quote(s.opts.Mask)
			if s.tools == nil {
				s.saveList(listing{}) // No later turn will then wait for the server.
			}
		}
	}
}

// listed takes a server's list. It is saved first, so that a later process knows every tool that was offered.
func (s *server) listed(list listing) {
	s.saveList(list)
	offered := s.offer(list)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.offering, s.denied = offered, nil
	s.endWait("")
}

// listFailed records a problem and keeps the tools, since taking them away would change the start of every request.
func (s *server) listFailed(problem string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endWait(problem)
}

// failed records the end of a connection. The first retry is at once.
func (s *server) failed(conn *connection, problem string, refused *refusal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if conn.expired { // Another connection takes its place.
		return
	}
	s.noteRefusal(refused, conn.loginBefore)
	s.retryAt = time.Now().Add(min(maxBackOff, time.Second<<min(s.failures, 6)-time.Second))
	s.failures++
	s.endWait(problem)
}

func (s *server) callWorked() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures = 0
	if s.denied != nil {
		s.denied, s.problem = nil, ""
	}
}

// refusedCall records a refused call as a problem for the person, since only they can mend the credentials.
func (s *server) refusedCall(refused *refusal, loginBefore time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.noteRefusal(refused, loginBefore)
	s.problem = s.opts.Mask("refused a call: " + refused.Error())
}

// endWait ends the wait for a list, and records the problem or that there is none. The caller holds the lock.
func (s *server) endWait(problem string) {
	s.problem = s.opts.Mask(problem)
	if s.awaited != nil {
		close(s.awaited)
		s.awaited = nil
	}
}

func (s *server) status() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	revision := ""
	if s.conn == nil {
		s.recallList()
	} else {
		revision = s.conn.revision()
	}
	status := Status{
		Name: s.def.Name, Revision: revision, Tools: s.tools, Instructions: s.instructions, NeedTasks: s.needTasks,
		NeedsLogin: s.denied != nil && s.denied.needsLogin, Problems: slices.Concat(s.misconfigured, s.problems),
	}
	if s.problem != "" {
		status.Problems = append(status.Problems, s.problem)
	} else if s.wasSlow && status.Revision == "" {
		status.Problems = append(status.Problems, slow)
	}
	return status
}

const maxTools = 2000 // The limit is for one server, and bounds its pages too.

// listing is what a server offers.
type listing struct {
	Tools        []listedTool `json:"tools"`
	Instructions string       `json:"instructions,omitempty"`
}

// listedTool is a tool as its server wrote it.
type listedTool struct {
	Name        string               `json:"name"`
	Title       string               `json:"title,omitempty"`
	Description string               `json:"description,omitempty"`
	InputSchema json.RawMessage      `json:"inputSchema,omitempty"`
	Annotations *sdk.ToolAnnotations `json:"annotations,omitempty"`
	Execution   any                  `json:"execution,omitempty"`
}

// needsTasks reports a tool that fails unless it is called as a task, which belay does not do.
func (t listedTool) needsTasks() bool {
	execution, _ := t.Execution.(map[string]any)
	return execution["taskSupport"] == "required"
}

// listTools reads every page, and keeps the first tool of each name.
func listTools(ctx context.Context, session *sdk.ClientSession) (listing, error) {
	list, names, cursors := listing{Instructions: session.InitializeResult().Instructions}, map[string]bool{}, map[string]bool{}
	for cursor := ""; !cursors[cursor]; { // The last page leads back to "".
		cursors[cursor] = true
		page, err := session.ListTools(ctx, &sdk.ListToolsParams{Cursor: cursor})
		if err != nil {
			// A server is asked even if it declares no tools, as some forget to.
			can := session.InitializeResult().Capabilities
			if (can == nil || can.Tools == nil) && ctx.Err() == nil && !needsCredentials(err) {
				break
			}
			return listing{}, err
		}
		tools, err := exactTools(page)
		if err != nil {
			return listing{}, err
		}
		for _, t := range tools {
			if !names[t.Name] {
				list.Tools = append(list.Tools, t)
				names[t.Name] = true
			}
		}
		cursor = page.NextCursor
		if max(len(list.Tools), len(cursors)) > maxTools {
			return listing{}, fmt.Errorf("it lists over the limit of %d tools or pages", maxTools)
		}
	}
	return list, nil
}

// exactTools gives a page's tools as they were written, less those that the SDK has found invalid.
func exactTools(page *sdk.ListToolsResult) (tools []listedTool, _ error) {
	if len(page.Tools) == 0 {
		return nil, nil
	}
	if err := json.Unmarshal(keptExact(page.Meta), &tools); err != nil {
		return nil, fmt.Errorf("its list of tools: %w", err)
	}
	valid := map[string]bool{}
	for _, t := range page.Tools {
		if t != nil {
			valid[t.Name] = true
		}
	}
	return slices.DeleteFunc(tools, func(t listedTool) bool { return !valid[t.Name] }), nil
}

// listPath names the saved list after all that identifies the server. So a request's server never gets the list that a person's sign-in got.
func (s *server) listPath() string {
	d := s.def
	identity := []any{d.Name, d.Command, d.Env, d.Dir, d.URL, d.Header}
	if d.URL != "" && !d.Personal {
		identity = append(identity, "guest")
	}
	return filepath.Join(s.opts.Lists, fmt.Sprintf("%x.json", sha256.Sum256(fmt.Appendf(nil, "%q", identity))))
}

// loadList also reads a bare list of tools, which a turn that an earlier release parked may depend on.
func (s *server) loadList() (list listing, ok bool) {
	data, err := os.ReadFile(s.listPath())
	ok = err == nil && (json.Unmarshal(data, &list) == nil || json.Unmarshal(data, &list.Tools) == nil)
	return list, ok
}

// saveList keeps a list for later processes. If that fails, the next process waits for the server.
func (s *server) saveList(list listing) {
	data, _ := json.Marshal(list) // The list has just been decoded.
	text := s.opts.Mask(string(data))
	if old, _ := os.ReadFile(s.listPath()); string(old) == text || os.MkdirAll(s.opts.Lists, 0o700) != nil {
		return
	}
	f, err := os.CreateTemp(s.opts.Lists, "new-")
	if err != nil {
		return
	}
	_, err = f.WriteString(text)
	if errors.Join(err, f.Close()) != nil || os.Rename(f.Name(), s.listPath()) != nil {
		_ = os.Remove(f.Name())
	}
}
