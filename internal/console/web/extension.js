// What a server adds to the console. A node adds nothing; the demo answers this
// path with its own module, which may set any of:
//
//   views      tabs to put first
//   base()     the prefix of the API's paths
//   toolbar()  controls for the header
//   load()     called before each refresh
export default {};
