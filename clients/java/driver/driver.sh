#!/bin/sh
# The README explains these flags, under Speed.
build=$(dirname "$0")
exec java -Djdk.httpclient.bufsize=262144 -XX:+UseSerialGC -Xmn16m \
  -cp "$build/driver-classes:$(cat "$build/classpath")" Driver "$@"
