package web

const accountPath = "/settings/account"
