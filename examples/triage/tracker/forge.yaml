url: ${TRACKER_URL}
