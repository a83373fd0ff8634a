//go:build linux

package main

import (
	"bufio"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// benchTLS adds the model's certificate to the system's roots, so that all of those roots are still loaded.
func benchTLS(b *sandbox) (result, error) {
	b.http.Close()
	b.http = httptest.NewUnstartedServer(b.server)
	b.http.EnableHTTP2 = true
	b.http.StartTLS()
	roots, _ := os.ReadFile("/etc/ssl/certs/ca-certificates.crt") // A system without this file finds its roots through their folder alone.
	roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: b.http.Certificate().Raw})...)
	b.env = []string{"SSL_CERT_FILE=" + b.root + "/roots.pem"}
	if err := writeFile(b.root+"/roots.pem", string(roots)); err != nil {
		return nil, err
	}
	return benchStart(b)
}

// benchStored starts belay alternately in a home of 10,000 sessions and in a new home.
func benchStored(b *sandbox) (result, error) {
	homes := []string{b.root + "/full", b.root + "/new"}
	b.profile.Env["BELAY_HOME"] = homes[0]
	if err := b.store(10_000); err != nil {
		return nil, err
	}
	var first [2][]time.Duration
	for i := range 2 * (1 + 31) {
		b.profile.Env["BELAY_HOME"] = homes[i%2]
		o, err := b.runSteps(b.profile.Argv, nil)
		if err != nil {
			return nil, err
		}
		first[i%2] = append(first[i%2], o.exchanges[0].arrived.Sub(o.started))
	}
	return result{"first": ms(median(first[0][1:])), "empty": ms(median(first[1][1:]))}, nil
}

// store has a server run one turn in each of some new sessions, in the work folder.
func (b *sandbox) store(sessions int) error {
	b.play(func(int, *request) reply { return say("Done.") })
	serve := b.command([]string{b.profile.Argv[0], "serve", "--no-auth", "--listen", "127.0.0.1:0", "--dir", b.work, "--model", "openai/mock", "--base-url", "{{url}}/v1"}, "")
	out, err := serve.StdoutPipe()
	if err != nil {
		return err
	} else if err := serve.Start(); err != nil {
		return err
	}
	line, _ := bufio.NewReader(out).ReadString('\n') // If the line is missing, the requests fail.
	url := strings.TrimSpace(strings.TrimPrefix(line, "Listening on ")) + "/v1/sessions"
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 8}}
	var group errgroup.Group
	group.SetLimit(8)
	for i := range sessions {
		group.Go(func() error {
			for post := range slices.Chunk([]string{url, fmt.Sprintf(`{"id":"s%d","dir":%q}`, i, b.work), fmt.Sprintf("%s/s%d/prompts", url, i), `{"text":"Hello."}`}, 2) {
				response, err := client.Post(post[0], "application/json", strings.NewReader(post[1]))
				if err != nil {
					return err
				}
				answer, _ := io.ReadAll(response.Body)
				if response.Body.Close(); response.StatusCode/100 != 2 {
					return fmt.Errorf("the server answered %s", answer)
				}
			}
			return nil
		})
	}
	err = group.Wait()
	return errors.Join(err, serve.Process.Signal(os.Interrupt), serve.Wait())
}
