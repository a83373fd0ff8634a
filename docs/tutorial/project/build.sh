# Stands in for a slow build, so that there is time to kill belay.
echo started >>build.log
sleep 600
echo finished >>build.log
