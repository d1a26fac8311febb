// Package credentials reads the certificates and the shared secret of a netstack endpoint from files.
//
// Promised: a renewed certificate, key or CA file applies from the next connection on, and while a renewal is
// incomplete the last good contents stay in use. A byte-order mark, UTF-16 or CRLF line ends make no difference to any
// of the files.
//
// Not promised: an established connection is not checked again, revocation lists are not consulted, a key protected
// by a passphrase is refused, and the secret is read only once.
package credentials
