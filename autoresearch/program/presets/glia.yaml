about: A supervisor with no tools and no view of the code questions and redirects the researcher.
omits: The researcher's own analysis between runs, and several contexts at once.
roles: {supervisor: true}
