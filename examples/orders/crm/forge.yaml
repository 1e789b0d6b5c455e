url: ${CRM_URL}
