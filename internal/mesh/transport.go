package mesh

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"math/big"
	"net"
	"time"

	"github.com/quic-go/quic-go"
)

// protocol names the wire version in the TLS handshake.
const protocol = "canvass/1"

// certificate wraps the key for TLS. Nothing else in it is ever looked at,
// least of all its dates: a device's clock may be years out.
func certificate(key ed25519.PrivateKey) (tls.Certificate, error) {
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotBefore: time.Unix(0, 0), NotAfter: time.Unix(0, 0)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}

// peerKey is the key that TLS proves the peer to hold.
func peerKey(state tls.ConnectionState) (Key, error) {
	if len(state.PeerCertificates) == 1 {
		if key, ok := state.PeerCertificates[0].PublicKey.(ed25519.PublicKey); ok {
			return Key(key), nil
		}
	}
	return Key{}, errors.New("the peer has no Ed25519 key")
}

// tlsConfig accepts only the wanted key, or anyone else's if that is zero.
func (m *Mesh) tlsConfig(want Key) *tls.Config {
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		NextProtos:             []string{protocol},
		Certificates:           []tls.Certificate{m.cert},
		CurvePreferences:       []tls.CurveID{tls.X25519}, // each flight fits one packet
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		InsecureSkipVerify:     true, // there is no authority: the key is the identity
		VerifyConnection: func(state tls.ConnectionState) error {
			switch key, err := peerKey(state); {
			case err != nil:
				return err
			case want != Key{} && key != want:
				return ErrWrongKey
			case key == m.self:
				return ErrSelf
			}
			return nil
		},
	}
}

func (m *Mesh) quicConfig(patience time.Duration) *quic.Config {
	c := &quic.Config{
		HandshakeIdleTimeout:  patience,
		MaxIdleTimeout:        idleTimeout,
		KeepAlivePeriod:       keepAlive,
		MaxIncomingStreams:    maxStreams,
		MaxIncomingUniStreams: 1,
		InitialPacketSize:     1200, // fits any tunnel; discovery raises it

		// The link's window is the wider, so one unread stream cannot stop frames.
		InitialStreamReceiveWindow:     512 << 10,
		InitialConnectionReceiveWindow: 2 << 20,
		MaxStreamReceiveWindow:         6 << 20,
		MaxConnectionReceiveWindow:     24 << 20,
		AllowConnectionWindowIncrease: func(conn *quic.Conn, _ uint64) bool {
			_, ok := m.trusted.Load(conn)
			return ok
		},
	}
	if m.Loopback() {
		c.InitialPacketSize, c.DisablePathMTUDiscovery = 1452, true // quic-go's largest
	}
	return c
}

func (m *Mesh) newTransport(resetKey [32]byte) *quic.Transport {
	return &quic.Transport{
		Conn:                m.socket.forQUIC(),
		StatelessResetKey:   (*quic.StatelessResetKey)(&resetKey),
		VerifySourceAddress: func(net.Addr) bool { return m.inbound.Load() >= maxUnverified },
		ConnContext: func(ctx context.Context, _ *quic.ClientInfo) (context.Context, error) {
			if m.inbound.Add(1) > maxInbound {
				m.inbound.Add(-1)
				return nil, errCrowded
			}
			context.AfterFunc(ctx, func() { m.inbound.Add(-1) })
			return ctx, nil
		},
	}
}
