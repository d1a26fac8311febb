// Package httpapi serves a standing node's API, probes, metrics and dashboard,
// and has a client for the API. docs/http-api.md describes the routes.
//
// Routes, JSON keys and metric names are promised; new ones may be added. The
// dashboard's markup and the wording of errors are not.
//
// Without a token the handler trusts whoever can connect, apart from web pages
// of other sites, so it belongs on loopback only. [Listen] enforces that.
package httpapi
