package testenv

import (
	"bytes"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// Switchboard is a TCP proxy that stands for the name of a database's writer.
type Switchboard struct {
	Addr string

	mu       sync.Mutex
	target   string
	circuits []*circuit
	// doomed is the text of a statement whose commit is to go unanswered.
	doomed atomic.Pointer[string]
	// muted is the text of a statement whose connection is to go silent.
	muted atomic.Pointer[string]
}

// circuit is one connection through the switchboard.
type circuit struct {
	client, server net.Conn
	// silent drops all that is sent, and tells neither end when the other has gone.
	silent atomic.Bool
	doomed atomic.Bool
}

// NewSwitchboard leads connections to target.
func NewSwitchboard(t testing.TB, target string) *Switchboard {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	b := &Switchboard{Addr: listener.Addr().String(), target: target}
	var accepting sync.WaitGroup
	accepting.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			b.connect(client)
		}
	})
	t.Cleanup(func() {
		listener.Close()
		accepting.Wait()
		for _, c := range b.circuits {
			c.end()
		}
	})
	return b
}

// LeadTo changes where new connections go.
func (b *Switchboard) LeadTo(target string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.target = target
}

// Silence leaves the open connections unanswered for good, and new ones too until LeadTo is called.
func (b *Switchboard) Silence() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.target = ""
	for _, c := range b.circuits {
		c.silent.Store(true)
	}
}

// LoseCommitOf ends the next connection that sends the text, once the database has committed and before it can say so.
func (b *Switchboard) LoseCommitOf(text string) { b.doomed.Store(&text) }

// SilenceSenderOf silences only the next connection that sends the text, before the text arrives.
func (b *Switchboard) SilenceSenderOf(text string) { b.muted.Store(&text) }

// springs reports whether a trap's text is in what was sent. It does so only once.
func springs(trap *atomic.Pointer[string], sent []byte) bool {
	text := trap.Load()
	return text != nil && bytes.Contains(sent, []byte(*text)) && trap.CompareAndSwap(text, nil)
}

func (b *Switchboard) connect(client net.Conn) {
	b.mu.Lock()
	defer b.mu.Unlock()
	c := &circuit{client: client}
	b.circuits = append(b.circuits, c)
	if b.target == "" {
		return
	}
	server, err := net.Dial("tcp", b.target)
	if err != nil {
		client.Close()
		return
	}
	c.server = server
	go c.copy(server, client, func(sent []byte) bool {
		if springs(&b.doomed, sent) {
			c.doomed.Store(true)
		}
		if springs(&b.muted, sent) {
			c.silent.Store(true)
		}
		return true
	})
	go c.copy(client, server, func(answer []byte) bool {
		return !c.doomed.Load() || !bytes.Contains(answer, []byte("COMMIT\x00"))
	})
}

func (c *circuit) copy(to, from net.Conn, passes func([]byte) bool) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil || !passes(buffer[:n]) {
			break
		}
		if !c.silent.Load() {
			_, _ = to.Write(buffer[:n]) // The copy in the other direction notices a failure.
		}
	}
	if !c.silent.Load() {
		c.end()
	}
}

func (c *circuit) end() {
	c.client.Close()
	if c.server != nil {
		c.server.Close()
	}
}
