# The README's recording and still. record.sh runs this.
Output docs/media/demo.gif

Set FontFamily "DejaVu Sans Mono"
Set FontSize 15
Set LineHeight 1.0
Set LetterSpacing 0
Set Width 1500
Set Height 770
Set Padding 14
Set Framerate 8
Set TypingSpeed 120ms
Set Theme { "background": "#16181f", "foreground": "#d0d4e0" }

Hide
Type@1ms "COLORTERM=truecolor LC_ALL=C.UTF-8 fleetwatch --demo"
Enter
Wait+Screen@60s /stalled/
Sleep 2s
Show

# The fleet, and the cluster that a disruption budget holds back.
Sleep 3s
Down@500ms 3
Sleep 2s
Screenshot docs/media/fleet.png
Sleep 500ms
Enter
Sleep 4s

# Every pool, machine by machine, and what is coming.
Type "p"
Sleep 4s
Type "w"
Sleep 2500ms

# A retry: previewed, confirmed, followed up.
Type "f/invoicing"
Enter
Sleep 700ms
Type "r"
Wait+Screen /operation/
Sleep 3s
Tab
Sleep 700ms
Enter
Sleep 3s
Escape
Sleep 3s
