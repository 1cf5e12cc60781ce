about: A supervisor with no tools and no view of the code questions and redirects the researcher.
omits: Several contexts at once, and a dialogue in which the supervisor hears the researcher.
roles: {supervisor: true}
