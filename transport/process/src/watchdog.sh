#!/bin/sh
# Ends what a gateway's servers have started, also when the gateway is killed outright.
#
# $1 is "VARIABLE=VALUE", which begins a variable in the environment of every such process. Each
# line of input is about one server, whose processes have that value followed by "NUMBER.":
#   watch GROUP          it runs in this process group
#   sweep GROUP NUMBER   it has been stopped; end whatever had left its group
# The end of input means that the gateway is gone.

PATH=/usr/bin:/bin:$PATH
mark=$1
groups=' '

marked() {
    if [ -r /proc/self/environ ]; then
        grep -Flas -- "$1" /proc/[0-9]*/environ | cut -d / -f 3
    else
        # This shell and its subshells show the mark too, beside the text of this script.
        ps -axEww -o pid= -o command= | while read -r pid rest; do
            case $rest in *"watch GROUP"*) ;; *" $1"*) echo "$pid" ;; esac
        done
    fi
}

# Sends the signal $1 to the processes marked $2 and the groups $3. Fails if there were none.
signal() {
    found=1
    for target in $(marked "$2") $3; do
        kill -s "$1" -- "$target" && found=0
    done
    return $found
}

end() {
    signal TERM "$1" "$2" && sleep 2 && signal KILL "$1" "$2"
}

while read -r verb group number; do
    case $verb in
    watch) groups="$groups-$group " ;;
    sweep)
        case $groups in *" -$group "*) groups="${groups%% -"$group" *} ${groups#* -"$group" }" ;; esac
        # In a subshell of a subshell, so that no one has to wait for it.
        if signal TERM "$mark$number." ""; then (end "$mark$number." "" &); fi
        ;;
    esac
done
end "$mark" "$groups"
