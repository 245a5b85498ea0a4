#!/bin/sh
# Makes demo.gif and fleet.png anew. Needs vhs, ffmpeg, and fleetwatch on the PATH or built in target/.
set -eu
cd "$(dirname "$0")/../.."

# The recording shows the defaults, whatever the settings of whoever makes it.
XDG_CONFIG_HOME=$(mktemp -d)
trap 'rm -rf "$XDG_CONFIG_HOME"' EXIT
export XDG_CONFIG_HOME PATH="$PWD/target/release:$PWD/target/debug:$PATH"
unset NO_COLOR

vhs docs/media/demo.tape

# Text needs few colours and no dithering, which makes both files several times smaller.
for file in demo.gif fleet.png; do
    ffmpeg -loglevel error -i "docs/media/$file" \
        -vf 'mpdecimate,split[a][b];[a]palettegen=max_colors=48[p];[b][p]paletteuse=dither=none' \
        -fps_mode vfr "$XDG_CONFIG_HOME/$file"
    mv "$XDG_CONFIG_HOME/$file" "docs/media/$file"
done
