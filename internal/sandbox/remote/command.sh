# Runs command $n, for which belay has defined: $dir, $text, $marker, $split, $piped, $patience and prepare.
#
# The daemon keeps only the last 10 MiB that a process prints, and never makes it wait. So
# output goes through a relay, which stays within a window of what belay says it has read.

# relay NAME prints each read of its input as a line of base64.
relay() {
	local LC_ALL=C line sent=0 taken
	while line=$(dd bs=1M count=1 2>/dev/null | base64 -w0) && [ -n "$line" ]; do
		printf '%s\n' "$line"
		sent=$((sent + ${#line} + 1))
		while :; do
			[ -d "$own/$n" ] || exec cat >/dev/null # belay has heard the end
			read -r taken <"$own/$n/$1"
			((sent - ${taken:-0} > 2 << 20)) || break
			sleep 0.02
		done
	done
}

# feed copies frames, each a line with a size and so many bytes: the daemon cannot close stdin.
feed() {
	local size
	while read -r size && ((size > 0)); do
		dd bs="$size" count=1 iflag=fullblock || break
	done
	exec cat >/dev/null
}

exec 3>&1 4>&2 2>/dev/null
mkdir "$own/$n" || exit
exec 5> >(relay stdout >&3 3>&- 4>&-)
if ((split)); then exec 6> >(relay stderr >&4 3>&- 4>&- 5>&-); else exec 6>&5; fi
if ((piped)); then exec 7< <(feed 3>&- 4>&- 5>&- 6>&-); else exec 7</dev/null; fi
exec 3>&- 4>&-

setsid=$(type -P setsid)
# Only by what it says does bash tell a signal from an exit code above 128.
{
	(
		echo $BASHPID >"$own/$n.group"
		[ -e "$own/$n.stop" ] || [ -e "$own/all.stop" ] && exit 143
		cd "$dir" && prepare && BELAY_COMMAND=$own/$n/ exec "$setsid" "$BASH" -c "$text" bash
	) <&7 >&5 2>&6 5>&- 6>&- 7<&-
	code=$?
} 2>"$own/$n/said"

signal=- lingering=true
((code > 128)) && [ -s "$own/$n/said" ] && signal=SIG$(kill -l "$code")
# What the shell has left gets so many short waits to end, and its output until then is still delivered.
while left=$(members "$n") && [ -n "$left" ] && ((patience-- > 0)); do sleep 0.05; done
if [ -z "$left" ]; then
	lingering=false
	rm -f "$own/$n.group"
fi
# One short write is never split, and comes after all that the shell wrote.
printf '%s %s %s %s ' "$marker" "$code" "$signal" "$lingering" >&5
((split)) && printf '%s %s %s %s ' "$marker" "$code" "$signal" "$lingering" >&6
exit 0
