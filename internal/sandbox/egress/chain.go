package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/net/proxy"
)

// maxReply bounds another proxy's answer to CONNECT.
const maxReply = 64 << 10

func isSOCKS(via *url.URL) bool { return strings.HasPrefix(via.Scheme, "socks") }

func (r *router) dialUsersProxy(ctx context.Context, via *url.URL) (net.Conn, error) {
	port := cmp.Or(via.Port(), map[string]string{"http": "80", "https": "443"}[via.Scheme], "1080")
	c, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", net.JoinHostPort(via.Hostname(), port))
	if err != nil || via.Scheme != "https" {
		return c, err
	}
	return tls.Client(c, &tls.Config{ServerName: via.Hostname(), RootCAs: r.roots()}), nil
}

// dialThrough has the user's proxy connect to an address.
func (r *router) dialThrough(ctx context.Context, via *url.URL, address string) (net.Conn, error) {
	c, err := r.dialUsersProxy(ctx, via)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = c.Close() })()
	var early []byte
	switch {
	case strings.HasPrefix(via.Scheme, "socks4"):
		err = r.askSOCKS4(ctx, c, via, address)
	case isSOCKS(via):
		err = askSOCKS5(c, via.User, address)
	default:
		early, err = askForTunnel(c, via.User, address)
	}
	if err != nil {
		_ = c.Close()
		return nil, err
	}
	return withUnread(c, early), nil
}

// askForTunnel returns what it has read beyond the proxy's answer.
func askForTunnel(c net.Conn, user *url.Userinfo, address string) (early []byte, err error) {
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if user != nil {
		req.Header.Set("Proxy-Authorization", basic(user))
	}
	if err := req.Write(c); err != nil {
		return nil, err
	}
	reader := bufio.NewReader(io.LimitReader(c, maxReply))
	reply, err := http.ReadResponse(reader, req) //nolint:bodyclose // The body is the tunnel.
	if err != nil {
		return nil, err
	}
	if reply.StatusCode/100 != 2 {
		return nil, errors.New(reply.Status)
	}
	return reader.Peek(reader.Buffered())
}

func basic(user *url.Userinfo) string {
	password, _ := user.Password()
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password))
}

// dialled hands the SOCKS library a connection that has been made already.
type dialled struct{ conn net.Conn }

func (d dialled) Dial(string, string) (net.Conn, error) { return d.conn, nil }

// askSOCKS5 leaves the name for the proxy to resolve, as Go's own programs do for socks5:// too.
func askSOCKS5(c net.Conn, user *url.Userinfo, address string) error {
	var auth *proxy.Auth
	if user != nil {
		password, _ := user.Password()
		auth = &proxy.Auth{User: user.Username(), Password: password}
	}
	dialer, err := proxy.SOCKS5("tcp", c.RemoteAddr().String(), auth, dialled{c})
	if err == nil {
		_, err = dialer.Dial("tcp", address)
	}
	return err
}

// askSOCKS4 sends an IPv4 address, or under socks4a a name.
func (r *router) askSOCKS4(ctx context.Context, c net.Conn, via *url.URL, address string) error {
	const version, connect, granted = 4, 1, 0x5a
	host, portText, _ := net.SplitHostPort(address)
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return err
	}
	addr, name := netip.AddrFrom4([4]byte{3: 1}), host+"\x00" // This address says that a name follows.
	if via.Scheme == "socks4" {
		addrs, err := r.lookup(ctx, "ip4", host)
		if err != nil {
			return err
		}
		addr, name = addrs[0].Unmap(), ""
		if err := r.guard(addr); err != nil {
			return err
		}
	}
	request := binary.BigEndian.AppendUint16([]byte{version, connect}, uint16(port))
	request = append(request, addr.AsSlice()...)
	request = append(request, via.User.Username()+"\x00"+name...)
	if _, err := c.Write(request); err != nil {
		return err
	}
	var reply [8]byte
	if _, err := io.ReadFull(c, reply[:]); err != nil {
		return err
	}
	if reply[1] != granted {
		return fmt.Errorf("it refused with SOCKS4 code %d", reply[1])
	}
	return nil
}
