#!/bin/sh
# Makes a throwaway CA, and certificates for "hub" and "edge" on loopback, in the current folder.
set -eu
new="openssl req -x509 -days 30 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc"
$new -subj /CN=ca -keyout ca.key -out ca.crt
for name in hub edge; do
  $new -subj "/CN=$name" -keyout "$name.key" -out "$name.crt" -CA ca.crt -CAkey ca.key \
    -addext basicConstraints=CA:FALSE -addext extendedKeyUsage=serverAuth,clientAuth \
    -addext subjectAltName=DNS:localhost,IP:127.0.0.1
done
