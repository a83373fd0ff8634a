// Package supervise holds a command's system calls until belay has answered them, through
// Linux's seccomp user notification.
//
// The thread that forks commands calls Install, and sends the listener to another process,
// where a Supervisor passes each trapped call to a Handler. The handler that Writes returns
// turns calls into writes for a watcher. Once the listener is closed, trapped calls fail.
//
// A call that is let through after its path was read is no barrier against a hostile program,
// which can change the path in between. So the Broker, which keeps commands to their own
// sockets, makes each connection itself.
//
// The package does not know what a command may write: it asks the watcher that it is given.
package supervise
