#!/bin/sh
# Makes demo.gif and fleet.png anew. Needs vhs, and fleetwatch on the PATH or built in target/.
set -eu
cd "$(dirname "$0")/../.."

# The recording shows the defaults, whatever the settings of whoever makes it.
XDG_CONFIG_HOME=$(mktemp -d)
trap 'rm -rf "$XDG_CONFIG_HOME"' EXIT
export XDG_CONFIG_HOME PATH="$PWD/target/release:$PWD/target/debug:$PATH"
unset NO_COLOR

vhs docs/media/demo.tape
