package postgres

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/session"
)

// sealer has a cipher for each of the operator's keys.
type sealer []cipher.AEAD

func newSealer(keys []string) (s sealer, _ error) {
	for _, key := range keys {
		if len(key) < 32 {
			return nil, fmt.Errorf("%w database key: give 32 or more random characters, as from 'openssl rand -base64 32'", session.ErrInvalid)
		}
		derived, _ := hkdf.Key(sha256.New, []byte(key), nil, "belay sealed values", 32) // None of these three calls fails for this size.
		block, _ := aes.NewCipher(derived)
		aead, _ := cipher.NewGCMWithRandomNonce(block)
		s = append(s, aead)
	}
	return s, nil
}

// seal binds a value to its place, so that it cannot be moved to another session.
func (s sealer) seal(id, name string, value []byte) []byte {
	return s[0].Seal(nil, nil, value, []byte(id+" "+name))
}

func (s sealer) unseal(id, name string, data []byte) (value []byte, ok bool) {
	for _, aead := range s {
		if value, err := aead.Open(nil, nil, data, []byte(id+" "+name)); err == nil {
			return value, true
		}
	}
	return nil, false
}

// checkKey refuses a node that could not read what the others seal, and would fail their turns.
func (s *Store) checkKey(ctx context.Context) error {
	return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		var proof []byte
		if _, err := tx.Exec(ctx, "LOCK settings IN SHARE ROW EXCLUSIVE MODE"); err != nil {
			return err
		}
		if err := tx.QueryRow(ctx, "SELECT value FROM settings WHERE name = 'key'").Scan(&proof); unlessNoRows(err) != nil {
			return err
		}
		if _, ok := s.sealer.unseal("", "key", proof); proof != nil && !ok {
			return errors.New("its secrets are encrypted with a key that BELAY_DATABASE_KEY does not have")
		}
		if !s.Seals() {
			return nil
		}
		_, err := tx.Exec(ctx, "INSERT INTO settings VALUES ('key', $1) ON CONFLICT (name) DO UPDATE SET value = $1", s.sealer.seal("", "key", nil))
		return err
	})
}

// Seals reports whether there is a key, so that secrets and exact arguments can outlive this node.
func (s *Store) Seals() bool { return len(s.sealer) > 0 }

// These are the names of sealed values.
const (
	secretsName     = "secrets"
	argumentsPrefix = "call:"
)

const putSealed = "INSERT INTO sealed SELECT session, $2, $3 FROM heads WHERE session = $1 ON CONFLICT (session, name) DO UPDATE SET data = $3"

// unsealed returns nil for a value that is not there, or whose key has been dropped.
func (s *Store) unsealed(ctx context.Context, id, name string) ([]byte, error) {
	data, err := store.Value[[]byte](ctx, s, "SELECT data FROM sealed WHERE session = $1 AND name = $2", id, []byte(name))
	value, _ := s.sealer.unseal(id, name, data)
	return value, err
}

// KeepSecrets replaces a session's secrets. It needs a key.
func (s *Store) KeepSecrets(ctx context.Context, id string, secrets map[string]string) error {
	value, _ := json.Marshal(secrets) // Strings always encode.
	return s.exec(ctx, putSealed, id, []byte(secretsName), s.sealer.seal(id, secretsName, value))
}

// Secrets returns a session's secrets, or nil.
func (s *Store) Secrets(ctx context.Context, id string) (secrets map[string]string, _ error) {
	value, err := s.unsealed(ctx, id, secretsName)
	if value != nil {
		err = json.Unmarshal(value, &secrets)
	}
	return secrets, err
}

// KeepArguments implements [store.Arguments]. Without a key the arguments stay in this process.
func (s *Store) KeepArguments(ctx context.Context, id, call string, input []byte) error {
	if !s.Seals() {
		s.kept.Store(callOf{id, call}, slices.Clone(input))
		return nil
	}
	name := argumentsPrefix + call
	return s.fencedExec(ctx, id, putSealed, id, []byte(name), s.sealer.seal(id, name, input))
}

// Arguments implements [store.Arguments].
func (s *Store) Arguments(ctx context.Context, id, call string) ([]byte, error) {
	if input, ok := s.kept.Load(callOf{id, call}); ok {
		return input.([]byte), nil
	}
	input, err := s.unsealed(ctx, id, argumentsPrefix+call)
	if err == nil && input == nil {
		err = store.ErrNotKept
	}
	return input, err
}

// ForgetArguments implements [store.Arguments].
func (s *Store) ForgetArguments(ctx context.Context, id string, except []string) error {
	s.forgetKept(id, except)
	if !s.Seals() {
		return nil
	}
	spared := [][]byte{[]byte(secretsName)}
	for _, call := range except {
		spared = append(spared, []byte(argumentsPrefix+call))
	}
	// The fence is written out, so that the usual case, with nothing to forget, writes nothing.
	epoch, _ := s.claims.of(id)
	return s.exec(ctx, `DELETE FROM sealed WHERE session = $1 AND name != ALL($2)
		AND EXISTS (SELECT FROM heads WHERE session = $1 AND $3 IN (0::bigint, epoch))`, id, spared, epoch)
}

// callOf is the key of a call's exact arguments in [Store.kept].
type callOf struct{ session, call string }

func (s *Store) forgetKept(id string, except []string) {
	for key := range s.kept.Range {
		if c := key.(callOf); c.session == id && !slices.Contains(except, c.call) {
			s.kept.Delete(key)
		}
	}
}
