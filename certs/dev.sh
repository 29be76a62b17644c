#!/bin/sh
# Makes a throwaway CA and a serving certificate for development. See README.md beside this file.
set -eu

if [ $# -eq 0 ] || [ "${1#-}" != "$1" ]; then
  echo "usage: $0 DIR [NAME_OR_IP...]" >&2
  exit 2
fi
dir=$1
shift
for file in ca.crt tls.crt tls.key; do
  if [ -e "$dir/$file" ]; then
    echo "$dir/$file exists; remove it or choose another directory" >&2
    exit 2
  fi
done

names=DNS:localhost,IP:127.0.0.1
for name; do
  case $name in
    '' | *[!A-Za-z0-9.:-]*) echo "not a host name or an IP address: $name" >&2; exit 2 ;;
    *:*) names=$names,IP:$name ;;
    *[!0-9.]*) names=$names,DNS:$name ;;
    *) names=$names,IP:$name ;;
  esac
done

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cat >"$work/config" <<CONFIG
[req]
distinguished_name = subject
[subject]
[ca]
basicConstraints = critical, CA:TRUE
keyUsage = critical, keyCertSign
[leaf]
extendedKeyUsage = serverAuth
subjectAltName = $names
CONFIG

for key in ca tls; do
  (umask 077 && openssl ecparam -genkey -name prime256v1 -noout -out "$work/$key.key")
done
openssl req -config "$work/config" -new -x509 -extensions ca -days 90 -subj '/CN=awx-guard development CA' \
  -key "$work/ca.key" -out "$work/ca.crt"
openssl req -config "$work/config" -new -subj /CN=awx-guard -key "$work/tls.key" -out "$work/tls.csr"
openssl x509 -req -in "$work/tls.csr" -CA "$work/ca.crt" -CAkey "$work/ca.key" -set_serial 2 -days 90 \
  -extfile "$work/config" -extensions leaf -out "$work/tls.crt"

mkdir -p "$dir"
mv "$work/ca.crt" "$work/tls.crt" "$work/tls.key" "$dir"
echo "wrote ca.crt, tls.crt and tls.key to $dir, for $names"
