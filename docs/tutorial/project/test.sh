got=$(sh total.sh 20 22)
if [ "$got" != 42 ]; then
	echo "FAIL: got $got, want 42"
	exit 1
fi
echo PASS
